"""A `ViewCounter` with lessons: for each subject that `learn` taught it, a small head that no other subject uses."""
