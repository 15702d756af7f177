"""What is untidy about a table: mistyped targets, their scale, drift, and families of rows."""

from mlpfit.models.diagnosis.families import Families, find_families
from mlpfit.models.diagnosis.survey import Survey

__all__ = ["Families", "Survey", "find_families"]
