"""The routes of Google's Perspective API, which is also called the Comment Analyzer."""
