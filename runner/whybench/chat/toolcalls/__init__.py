"""Tool calls on their way to a model and back, in its native protocol or in a prompted one."""
