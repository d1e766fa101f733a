"""What hack/demo runs once the controller is built."""
