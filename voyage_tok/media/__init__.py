"""The sizes of images and video, read from their headers."""
