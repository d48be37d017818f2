"""The code that runs inside a worker process. The host never imports it, and it imports nothing of the host's."""
