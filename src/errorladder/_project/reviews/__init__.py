"""What people found on the review page: tags, checked labels and blind answers."""
