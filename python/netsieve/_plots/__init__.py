"""Pictures of arrays and labels. Each function draws on the axes given, or on new ones, and
returns them. matplotlib is imported only when new axes are needed.
"""
