"""These patterns tell by its name what a column of dates is likely to mean."""

from labconsole.data.decisions.draft import is_named

_WHEN = "date|time|timestamp|date ?time|ts|dt|datum|zeit(punkt|stempel)?|fecha"
_EVENT = (
    "event|record(ed)?|log(ged)?|creat(ed|ion)|open(ed)?|order(ed)?|invoice|transaction|txn|sales?"
    "|purchase|booking|submitted|reported|bestell|auftrags|rechnungs|buchungs|pedido|venta|commande"
)
ROW_TIME = (
    rf"(({_EVENT}) ?)?({_WHEN})|({_WHEN}|data) (of |de )?({_EVENT})|({_EVENT}) (at|on)"
    r"|when|day|month|data|created|opened"
)
COUNTS_TIME = rf"(.* )?({_WHEN}|epoch|year|month|week|day)( .*)?|.* at|.*ed on"
BIRTH = r".*(birth|born|dob|geburt|geboorte|naissance|nacimiento|nascita).*"
_PLANNED = (
    r"(.* )?(due|dead ?line|sched|plan(ned)?\b|promis|expect|estimat|request|target|expir|matur"
    r"|eta\b|valid|appoint|fällig|faellig|frist|geplant|[ée]ch[ée]ance|prévu|vencim|previst).*"
)
_EDITED = "(last)?(updated?|modified)"
_OUTCOME = (
    r"(.* )?(clos(e|ed|ing|ure)|resol(ved|ution)|cancel\w*|churn\w*|paid|settled|delivered|shipped"
    r"|returned|refund\w*|completed|completion|finished|ended|discharged?|drop ?off|decision"
    rf"|decided|approved|rejected|{_EDITED}|status|outcome|actual|death|terminat\w+"
    r"|\w*(schlossen|abschluss|storn|kündig|bezahlt|erledigt)\w*|cierre|cerrado|baja|clôture)( .*)?"
)


def is_planned(name: str) -> bool:
    return is_named(_PLANNED, name) and not is_named(r"(.* )?actual.*", name)


def is_edit(name: str) -> bool:
    return is_named(f"(.* )?{_EDITED}( .*)?", name)


def is_outcome(name: str) -> bool:
    return is_named(_OUTCOME, name) and not is_planned(name)
