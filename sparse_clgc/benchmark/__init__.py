"""The benchmark over n."""
