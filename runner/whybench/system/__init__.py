"""What whybench does to the system that it runs on: child processes and installs."""
