"""What hack/live-check runs once the controller is built."""
