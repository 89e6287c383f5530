"""The state folder: stored events, the manifest that commits them, and the alert outbox."""
