"""`--rate`: inferences on a schedule, as an app makes them."""
