"""Trees as text, pictures, SQL, ONNX and files."""
