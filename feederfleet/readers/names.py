"""The usual names of each role's column, in English, Chinese and a few European languages."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

_SPELT_OUT = str.maketrans(
    {"℃": " degc", "℉": " degf", "°": " deg", "º": " deg", "ø": "o"}
    | {"€": " eur ", "£": " gbp ", "元": " cny ", "$": " dollar ", "¥": " yen ", "￥": " yen "}
)
CURRENCIES = (
    "eur|usd|gbp|cny|rmb|dkk|nok|sek|chf|pln|czk|huf|aud|cad|nzd|jpy|inr|krw|brl|dollar|yen"
)
_JOINT = re.compile(
    r"(interval|delivery|meter|point|start|stop|end)"
    r"(?=(?:start|stop|end|hour|interval|price|timestamp)\b)"
)


@lru_cache(maxsize=1 << 17)  # A table may have a column for each of many meters.
def words(header: str) -> str:
    """A header in plain lower-case words: "kWhDelivered*" is "kwh delivered"."""
    text = unicodedata.normalize("NFKD", header.translate(_SPELT_OUT))
    text = re.sub(r"[\u0300-\u036f]", "", text)
    text = re.sub(r"([kKMG]W[hH]|[kKMG]W(?![a-z]))", lambda unit: f" {unit[1].lower()} ", text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", text)
    text = text.lower().replace("_", " ")
    # A header in one case, such as STARTTIME or energykwh, shows no joints.
    text = re.sub(r"(?<=[a-z]{3})(?<!date)((?:date)?time|date|[km]wh?|km)\b", r" \1", text)
    text = re.sub(_JOINT, r"\1 ", text)
    text = re.sub(r"\b([km]) (?=wh?\b)", r"\1", text)
    text = re.sub(r"\b([km]wh)(?=[a-z]{3})", r"\1 ", text)
    return " ".join(re.findall(r"[a-z0-9]+|[^\W_a-z0-9]+", text))


@dataclass(frozen=True)
class Name:
    """Patterns over a header's words. A space in them is optional."""

    exact: str  # the whole header, less its unit
    loose: str = ""  # any part of it
    never: str = ""

    def rank(self, header: str) -> int:
        """2 for a usual name, 1 for a header that contains one, else 0."""
        if self.never and has(header, self.never):
            return 0
        if re.fullmatch(self.exact.replace(" ", ""), _bare(header)):
            return 2
        return int(bool(self.loose) and has(header, self.loose))


def has(header: str, pattern: str) -> bool:
    """Whether the pattern matches whole words of the header."""
    return bool(_whole_words(pattern).search(words(header)))


@lru_cache(maxsize=1 << 17)
def _bare(header: str) -> str:
    """Without its unit, its brackets and its spaces."""
    return _UNIT_WORDS.sub("", words(re.sub(r"[(\[（].*?[)\]）]", "", header))).replace(" ", "")


@cache
def _whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern.replace(' ', ' ?')})(?![a-z])")


_UNIT_WORDS = re.compile(
    r"(?<=.) (?:in |per )?(?:[kmg]?wh?|km|mi|miles|mm?|m2|(?:deg ?)?[cfk]|pct|percent"
    rf"|{CURRENCIES}|utc|gmt|local)\b"
)
_MAX, _MIN = "max|maximum|high|highest|最高", "min|minimum|low|lowest|最低"
_TEMPERATURE = "temp|temperatur[ea]?|lufttemperatur|t2m|温度|气温"
_NOT_AIR = "dew|dewpoint|soil|water|apparent|feels|wet|oil|露点|体感"
_NOT_DATA = "id|code|flag|quality|status|type|count|number|attributes"
_PRICE = "prices?|preis|prix|pris|prijs|precio|lmp|lbmp|rrp|电价|价格|出清价"
_REAL_TIME = "real time|rtm?|imbalance|balancing|intraday|实时"
_TARIFF = f"{_PRICE}|tariff"
_CARBON = "carbon|g?co2[a-z]*|emissions?|碳排放"
_NOT_PRICE = f"{_NOT_DATA}|{_CARBON}|volume|load|demand|quantity|currency|电量|负荷"

START = (
    "start|started|starting|begin|beginn|beginning|from|von|debut|van (?:datum|tijdstip)|开始|起始"
)
END = (
    "end|ended|ending|ende|stop|stopped|finish|to|until|bis|fin|tot (?:datum|tijdstip)"
    "|结束|终止|截止"
)
EXPORT = "export|exported|returned|injection|injectie|feed in|einspeisung"
NOT_ELECTRIC = "gas|water|therms?|m3|steam"
NOT_A_LOAD = f"{EXPORT}|gas|water|total|generation|solar|pv|forecast"
RETAIL = "vat|tax|mwst|btw|moms|mva|tariff|retail|unit rate"
HOUSEHOLD = Name("(?:household|house|hh) (?:id|no|number)?|sampno")
UNIT = Name("units?|uom|unit of measure(?:ment)?|einheit|eenheid|unite|enhet|单位")
VALUE = Name("values?|val|volume|quantity|reading|wert|waarde|valeur|y|数值|值")
ZONE = Name("time zone (?:name|id)?|tz|zeitzone|(?:utc|tz) offset|时区")
PLUG_IN = "plug(?:ged)? in|connect|connected|connection|插枪|接入|充电开始"
PLUG_OUT = "plug(?:ged)? out|unplug(?:ged)?|disconnect(?:ed|ion)?|拔枪|断开|充电结束"
DEPARTURE = "depart|departure|departed|dep|leave|left|strt time|abfahrt|出发|离开|离家"
ARRIVAL = "arrive|arrival|arrived|arr|return|ankunft|到达|返回|回家|到家"
EVENT = "|".join((START, END, PLUG_IN, PLUG_OUT, DEPARTURE, ARRIVAL))
DAY = "date|day|datum|dato|fecha|ymd|日期"
TIME = (
    f"{DAY}|time|times|timestamp|datetime|stamp|ts|dt|utc|gmt|mtu|hour|period|interval|zeit"
    "|zeitstempel|uhrzeit|tijd|tijdstip|tid|heure|时间|时刻|时段|时点"
)
SLOT = Name(
    "(?:time|settlement|trading|delivery)? (?:slot|period|interval|order|step|block|hour|quarter)"
    " (?:ending|beginning|no|number|index|of day)?|time|he|hr|sp|stunde|时段|时点|时刻|小时|点号",
    "slot|period|hour|time|时段|时点",
    "zone",
)
CALENDAR = {
    "year": Name("year|yr|yyyy|jahr|年|年份"),
    "month": Name("month|mo|monat|月|月份"),
    "day": Name("day|dy|tag|日"),
    "minute": Name("minute|min|分|分钟"),
}
NAMES = {
    "vehicle": Name(
        "(?:vehicle|veh|car|ev|pev|pnev|driver|user|customer|participant|fahrzeug|车辆|用户|司机)"
        " (?:id|no|nr|number|name|编号|号)?|vin|车牌号?|车号",
        "(?:vehicle|car|driver|user|customer|participant|household|account) (?:id|no|number)"
        "|rfid|id tag|card|plate|卡号",
        "type|model|make",
    ),
    "distance": Name(
        "(?:trip|total)? (?:distance|dist|km|kilomet(?:er|re)s|miles|mileage) (?:driven)?"
        "|strecke|(?:行驶)?(?:里程|距离)",
        "distance|dist|km|miles|trpmiles|strecke|里程|距离",
        f"odometer|odo|speed|per|km h|range|requested|added|kwh|wh|{START}|{END}",
    ),
    "energy": Name(
        "(?:total|charged|delivered)? (?:energy|energie|[km]?wh) (?:delivered|charged|total)?"
        "|(?:充电)?电量|充电量",
        "energy|energie|[km]?wh|consumption|电量|充电量",
        f"{CURRENCIES}|requested|price|cost|fee|per|capacity|battery|soc|meter|{START}|{END}",
    ),
    "duration": Name(
        "(?:total|session|trip|connection|connected|parking|stay)? (?:duration|dauer)"
        " (?:h|hours?|min|minutes|s|seconds)?|connected time|时长",
        "duration|时长",
    ),
    "load": Name(
        "(?:total|actual|system|net|base|active)? (?:load|demand|power|consumption) (?:actual)?"
        "|p|[kmg]wh?|last|leistung|verbrauch|(?:总|实际|系统)?(?:负荷|有功功率|功率|有功|用电量)",
        "load|demand|power|consumption|usage|energy|electricity|import|[kmg]wh?|netzlast|verbrauch"
        "|负荷|功率|电量",
        f"{_NOT_DATA}|{_PRICE}|forecast|predicted|reactive|[km]?varh?|factor|cost|solar|pv|wind"
        f"|generation|{EXPORT}|{NOT_ELECTRIC}|{CURRENCIES}|(?:c|ct|p|per) kwh|^tariff|预测|无功",
    ),
    "generation": Name(
        "pv|solar|generation|output",
        "pv|solar|generation|output|production",
        "irradiance|radiation",
    ),
    "meter": Name(
        "(?:meter|home|house|household|customer|consumer|lcl|电表) (?:id|no|nr|number|name|号)?"
        "|meter serial (?:no|number)?|(?:service point|premises?|esi) (?:id)?"
        "|nmi|mpan|mprn|ean (?:code)?|metering point (?:id)?|zahlpunkt|户号"
    ),
    "temperature": Name(
        f"(?:air|avg|mean|average|ambient|outdoor|平均)? (?:{_TEMPERATURE}) (?:2m|avg|mean|air)?"
        "|t|tavg|tmean|tmp|tt tu",
        f"{_TEMPERATURE}|dry bulb",
        f"{_MAX}|{_MIN}|{_NOT_AIR}|{_NOT_DATA}",
    ),
    "temperature_max": Name(
        f"t max|max t|tx|(?:{_MAX}) (?:{_TEMPERATURE})|(?:{_TEMPERATURE}) (?:{_MAX})",
        f"(?:{_MAX}).*(?:{_TEMPERATURE})|(?:{_TEMPERATURE}).*(?<![a-z])(?:{_MAX})",
        f"{_NOT_AIR}|{_NOT_DATA}",
    ),
    "temperature_min": Name(
        f"t min|min t|tn|(?:{_MIN}) (?:{_TEMPERATURE})|(?:{_TEMPERATURE}) (?:{_MIN})",
        f"(?:{_MIN}).*(?:{_TEMPERATURE})|(?:{_TEMPERATURE}).*(?<![a-z])(?:{_MIN})",
        f"{_NOT_AIR}|{_NOT_DATA}",
    ),
    "humidity": Name(
        "(?:avg|mean|average|relative|rel)? humidity|rh|rhum|rh2m|rf tu|(?:平均)?(?:相对)?湿度",
        "humidity|rh|(?:luft)?feuchte|湿度",
        f"{_MAX}|{_MIN}|specific|absolute|{_NOT_DATA}",
    ),
    "rain": Name(
        "rain|rainfall|precipitation|precip|prcp|降[雨水]量?",
        "rain|rainfall|precipitation|precip|prectotcorr|niederschlag|降雨|降水|雨量",
        f"probability|prob|hours|{_NOT_DATA}",
    ),
    "irradiance": Name(
        "(?:global|solar|shortwave)? (?:horizontal)? (?:irradiance|radiation)|ghi|辐照度",
        "irradiance|irradiation|radiation|ghi|^g h|solar|globalstrahlung|辐照|辐射",
        f"direct|diffuse|dni|dhi|angle|zenith|generation|power|[kmg]wh?(?! m)|{_NOT_DATA}",
    ),
    "day_ahead": Name(
        f"(?:day ahead|da|dam|spot|日前) (?:clearing|出清)? (?:{_TARIFF})?"
        f"|(?:{_TARIFF}) (?:day ahead|da)?",
        f"day ahead|dam?|spot|日前|{_TARIFF}|(?:{CURRENCIES}|ct) (?:per )?[km]wh",
        f"{_REAL_TIME}|{_NOT_PRICE}",
    ),
    "carbon": Name(
        "(?:carbon|co2|emissions?) (?:intensity|factor)?",
        _CARBON,
        f"{_NOT_DATA}|{_PRICE}|{CURRENCIES}|cost|index|free|percentage",
    ),
    "real_time": Name(
        f"(?:{_REAL_TIME}) (?:clearing|出清)? (?:{_PRICE})?|(?:{_PRICE}) (?:{_REAL_TIME})",
        _REAL_TIME,
        _NOT_PRICE,
    ),
}
