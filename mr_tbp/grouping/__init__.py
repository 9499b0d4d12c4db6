"""Rows of claims become blocks of whole tasks."""
