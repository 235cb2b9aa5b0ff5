"""What a model is shown, and how its reasoning and tool calls are read."""
