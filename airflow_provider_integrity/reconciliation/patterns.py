def find_patterns(differences, scans):
    return []
