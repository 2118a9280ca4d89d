"""Repositories, the work queue, storage, encryption, formatting and signals."""
