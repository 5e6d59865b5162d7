"""The engine that runs on the threads of this process."""
