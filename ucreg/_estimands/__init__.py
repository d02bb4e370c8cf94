"""What is fitted to a response, once a method has supplied one."""
