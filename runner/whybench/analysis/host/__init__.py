"""Whether the state of the host moved decode speed. See docs/methods/order-effects.md."""
