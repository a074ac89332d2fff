"""The work of agronomists: taking claims, assessing them and appeals."""
