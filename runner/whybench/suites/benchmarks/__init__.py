"""The layouts in which public benchmarks are published."""
