"""What a column's name suggests, in the words of the trade and never of one lender."""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as lower-case words.

    >>> words("NumTrades60Ever"), words("AMT_INCOME_TOTAL"), words("LoanID")
    ('num trades 60 ever', 'amt income total', 'loan id')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).lower()


def _any_of(*alternatives: str) -> re.Pattern[str]:
    """Whole words or phrases. The words of a phrase may also be run together."""
    return re.compile(rf"\b(?:{'|'.join(alternatives).replace(' ', ' ?')})\b")


_THING = "loan|account|acct|application|app|customer|cust|client|member|borrower|contract|case|row"
_ID = _any_of(
    "id|uuid|guid|identifier|ssn|iban|unnamed|rowid|^index$|^idx$|^row$|^key$|^ref$|^url$",
    f"(?:{_THING}|user|unique|record|serial|reference) (?:id|no|num|number|nr|nbr|key|ref)$",
)
_CODE = _any_of("code|cd|zip|zipcode|postcode|phone|branch|sku")
_MONEY = _any_of(
    "income|inc|salary|wages?|revenue|turnover|amount|amnt|amt|balance|bal|limit|^loan$|price|"
    "principal|debt|payment|savings|assets|deposit|rent|cost"
)
_RATIO = _any_of("ratio|rate|pct|percent|share|to|per|util|factor")
_WEIGHT = _any_of("^(?:sampl(?:e|ing) |case |obs )?(?:weights?|wgt|wt)$")
_OUTCOME = _any_of(
    "^(?:is |flag |loan )?(?:bad|good|good bad|default(?:ed)?|target|label|outcome|class|y|gb)"
    "(?: flag| ind| indicator| loan| \\d+(?: m)?)?$",
    "^loan status$|^status$|^(?:risk )?performance$",
)

_DECISION_DATE = _any_of(
    "issued?|appl(?:ication|ied)|app|orig(?:ination|inated)?|decision|funded|funding|"
    "disburs(?:ed|al|ement)|booked|booking|approv(?:al|ed)|^(?:loan )?date$|^month$"
)
_BAD_VALUE = _any_of("bad|default(?:ed)?|charged? off|writ(?:e|ten) off|loss")
_GOOD_VALUE = _any_of("good|paid|repaid|performing")

# A word for the past turns a fact about this loan into the applicant's credit history.
_HISTORY = _any_of(
    "prior|previous|prev|past(?! due)|before|earlier|history|historic(?:al)?|hist|other|existing|"
    "ever|within|since|times|at (?:application|origination)",
    r"\d+ (?:m|mths?|months?|y|yrs?|years?)",
)
_BUREAU = _any_of("bureau|external|ext|monthly|num|number|count|cnt|has|accounts|obligations|down")
_REPAID = "pymnts?|payments?|pmts?|paid|repaid|repayments?|received|recd|rec|collected"
_PARTS = "principal|prncp|prin|interest|int|late fees?|capital"
_AFTER_LENDING = _any_of(
    "recover(?:y|ies|ed)|writ(?:e|ten) offs?|charged? offs?|hardship|forbearance|deferral|"
    "settlement|settled|restructur(?:ed|ing)|repossess(?:ed|ion)|foreclos(?:ed|ure)|payoff|"
    "funded|lgd|ead|months on book|^mob(?: \\d+)?$|fpd|npl|ifrs|dunning",
    f"(?:total|tot|cum|cumulative|la?st|latest|final|next) (?:amount |amt )?(?:{_REPAID}|pay)",
    f"(?:{_PARTS}|amount|amt|payments|instal+ments) (?:{_REPAID})",
    f"(?:paid|repaid|received|rec|out|outstanding|remaining|accrued|unpaid) (?:{_PARTS})",
    f"(?:{_PARTS}) (?:outstanding|remaining|balance|loss)",
    "(?:pymnt|payment|repayment) plan|paid to date|(?:net|gross|actual|reali[sz]ed) loss",
    "loss (?:amount|amt)|collections? (?:fees?|costs?|status|stage|calls?|agency)",
    "(?:default|closed?|closure|exit) (?:date|dt|reason|amount|code)",
)
_PERHAPS_AFTER = _any_of(
    f"{_REPAID}|current|curr|recent|now|status|stage|bucket|outstanding|"
    "collections?|default(?:ed)?|arrears|dpd|days past due|overdue|late|loss|closed|remaining"
)

_LATER = _any_of("la?st|latest|final|updated?|refresh(?:ed)?|subsequent|after")

_OWN_VIEW = _any_of(
    "grade|sub grade|(?:risk|credit|price|pricing|internal) (?:tier|band|class|rating|category)",
    "^rating$|^tier$|(?:^|true |predicted )pd$|probability of default",
    "(?:internal|application|model|custom) (?:score|pd)",
    "(?:int|interest|note|coupon|loan|contract|offered|borrower|lender) (?:rate|yield)|^rate$",
    "rate of interest|int rt|^(?:orig|original|annual|nominal|effective) (?:rate|apr)$|^pd \\d+",
    "(?:loan|contract|offered|borrower|purchase) apr|^(?:\\w+ )?rating$",
    "^apr(?: pct| rate)?$|^interest$|pricing|risk premium|^spread$|^margin$",
    "^(?:monthly |loan )?(?:instal+ment|emi)(?: amount| amt)?$",
)
_OUTSIDE_VIEW = _any_of(
    "bureau|external|ext|fico|agency|school|education|job|pay|employment|property|customer|employer"
)

_PROTECTED = {
    "sex": _any_of("sex|gender|fe?male|male|sexo|sexe|geschlecht|pregnan(?:t|cy)"),
    "race": _any_of("race|racial|ethnic(?:ity)?|hispanic|latino|caste|skin colou?r"),
    "marital status": _any_of(
        "marital|mar(?:ital)? stat(?:us)?|married|marriage|divorced|widow(?:ed)?|spouse|"
        "(?:family|civil) status"
    ),
    "religion": _any_of("religion|religious|faith|creed"),
    "nationality": _any_of(
        "nationality|citizen(?:ship)?|foreign(?:er| worker| national| born)|^foreign$|"
        "(?:national|country of) origin|(?:country|place) of birth|birth (?:country|place)|"
        "native country|immigra(?:nt|tion)"
    ),
    "public-assistance income": _any_of(
        "(?:public|social|government) assistance|welfare|food stamps|"
        "(?:social|state|unemployment|disability) benefits?|benefits? income|"
        "(?:on|receives) benefits|ssi|tanf"
    ),
    "postal code": _any_of(
        "(?<!\\bat\\s)zip|(?:zip|post|postal) (?:code|cd)|postal|pin code|plz|census tract"
    ),
}
_PROTECTED_VALUES = {
    "sex": [
        {"male", "female"},
        {"mr", "mrs"},
        {"mr", "ms"},
        {"mr.", "mrs."},
        {"mr.", "ms."},
        {"m", "f"},
        {"man", "woman"},
    ],
    "marital status": [{"married", "single"}, {"married", "divorced"}, {"married", "unmarried"}],
    "religion": [{"christian", "muslim"}, {"catholic", "protestant"}, {"hindu", "muslim"}],
    "race": [{"white", "black", "asian"}, {"white", "hispanic"}, {"caucasian", "asian"}],
    "public-assistance income": [{"public assistance"}, {"welfare"}],
}
_BIRTH = _any_of("birth|birth (?:date|dt|day|year)|date of birth|dob|yob|born")
_PERSON = "applicant|app|customer|cust|borrower|client|owner|holder|person|member"
_AGE_OF_A_PERSON = _any_of(f"(?:{_PERSON}) age|age of (?:{_PERSON})")
_AGE = _any_of("age|edad|idade|age (?:band|group|grp|years|yrs)")
_AGE_OF_A_THING = _any_of(
    "accounts?|accts?|loan|trades?|tr|tl|lines?|credit|file|bureau|oldest|newest|youngest|card|"
    "vehicle|veh|car|property|house|home|building|asset|collateral|business|company|firm|"
    "relationship|address|email|phone|device|job|inquiry|debt|mortgage|employment|bank|avg|average"
)


def is_id(name: str) -> bool:
    """Whether the name is that of an identifier or a row number."""
    return bool(_ID.search(words(name)))


def is_code(name: str) -> bool:
    """Whether digits in this column are labels, so that letters among them are no fault."""
    return is_id(name) or bool(_CODE.search(words(name)))


def is_money(name: str) -> bool:
    """Whether the name is that of an amount of money."""
    return bool(_MONEY.search(words(name))) and not (_RATIO.search(words(name)) or is_code(name))


def time_unit(name: str) -> str | None:
    """`d`, `w`, `m` or `y`, if the name speaks of days, weeks, months or years."""
    match = re.search(r"\b(day|week|month|mth|mo|year|yr)s?\b", words(name))
    return match[1][0] if match else None


def is_weight(name: str) -> bool:
    """Whether the name is that of a sampling weight."""
    return bool(_WEIGHT.search(words(name)))


def is_outcome(name: str) -> bool:
    """Whether the name is a usual one for a loan's outcome."""
    return bool(_OUTCOME.search(words(name)))


def after_lending_word(name: str) -> str | None:
    """The words that mark a fact of this loan's repayment or collection."""
    text = words(name)
    match = _AFTER_LENDING.search(text)
    return match[0] if match and not (_HISTORY.search(text) or _BUREAU.search(text)) else None


def perhaps_after_lending_word(name: str) -> str | None:
    """A word that is as usual in credit history as in repayment, so it needs other evidence."""
    text = words(name)
    match = _AFTER_LENDING.search(text) or _PERHAPS_AFTER.search(text)
    return match[0] if match else None


def later_word(name: str) -> str | None:
    """A word that says that a value was brought up to date."""
    match = _LATER.search(words(name))
    return match[0] if match and not _HISTORY.search(words(name)) else None


def is_period(name: str) -> bool:
    """Whether the name is that of the time at which the loan was made."""
    text = words(name)
    dated = _DECISION_DATE.search(text) and re.search(
        r"\b(year|yr|month|quarter|qtr|period)$", text
    )
    return bool(dated or re.search(r"\b(vintage|cohort)\b", text)) and not _HISTORY.search(text)


def is_own_grade_or_price(name: str) -> bool:
    """Whether the name is that of the lender's own grade, score or price."""
    return bool(_OWN_VIEW.search(words(name))) and not _OUTSIDE_VIEW.search(words(name))


def is_applicant_age(name: str) -> bool:
    """Whether the name is that of a person's age or birth date, and not an account's age."""
    text = words(name)
    if _PROTECTED["nationality"].search(text):
        return False
    if _BIRTH.search(text) or _AGE_OF_A_PERSON.search(text):
        return True
    return bool(_AGE.search(text)) and not _AGE_OF_A_THING.search(re.sub(r"\bat .*", "", text))


def counts_from_birth(name: str) -> bool:
    """Whether the name speaks of birth rather than of age."""
    return bool(_BIRTH.search(words(name)))


def protected_attribute(name: str, values: frozenset[str] = frozenset()) -> str | None:
    """The protected attribute that a column's name or lower-case categories show."""
    for attribute, pattern in _PROTECTED.items():
        if pattern.search(words(name)):
            return attribute
    for attribute, telling in _PROTECTED_VALUES.items():
        # M and F among other letters are grades or codes.
        if any(each <= values and (each != {"m", "f"} or len(values) <= 3) for each in telling):
            return attribute
    return "age" if is_applicant_age(name) else None


def is_decision_date(name: str) -> bool:
    """Whether a date column's name is that of the application, decision or funding."""
    return bool(_DECISION_DATE.search(words(name)))


def outcome_meaning(value: str) -> str | None:
    """`bad` or `good`, if an outcome value says so in the usual words."""
    text = words(value)
    if re.search(r"\b(not?|non)\b(?! meet)", text):
        return None
    return "bad" if _BAD_VALUE.search(text) else "good" if _GOOD_VALUE.search(text) else None
