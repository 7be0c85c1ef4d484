"""What a lab hands in: batches of detections, agreement between two scorings, and time budgets."""
