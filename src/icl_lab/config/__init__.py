"""Reading YAML files into checked, frozen settings."""
