"""The Streamlit app. It uses only the public API."""
