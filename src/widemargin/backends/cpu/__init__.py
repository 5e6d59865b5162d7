"""The backend that runs on the threads of this process."""
