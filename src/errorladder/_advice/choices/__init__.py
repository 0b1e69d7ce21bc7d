"""The three choices about several tasks, each as an experiment."""
