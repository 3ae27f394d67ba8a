"""The review app. Its queues and marks are stored with the memory, and the page in `page/` is a view of them."""
