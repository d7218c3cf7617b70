from .detect import find_ui_faults as find_ui_faults
from .error_wording import reads_as_error as reads_as_error
from .faults import FaultIdentity as FaultIdentity
from .faults import UiFault as UiFault
from .faults import UiFaultKind as UiFaultKind
from .faults import distinct_faults as distinct_faults
from .faults import format_period as format_period
