"""What customers send in other forms than JSON: mail."""
