"""Find the uses of a task: the calls that share a template, tools and a response format."""
