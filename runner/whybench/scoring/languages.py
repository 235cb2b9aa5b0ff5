"""The few words by which a reply gives, hedges or denies its answer, in the main languages.

Each name is a group of a regular expression, to be matched in any case.
"""


def _any_of(spaced: str, joined: str) -> str:
    """Match whole words of `spaced`, or those of `joined`, whose scripts have no usable \\b."""
    whole, anywhere = ("|".join(words.split()).replace("_", "[ ]") for words in (spaced, joined))
    # The look-aheads spare most characters a trial of every word.
    return rf"(?:(?<![A-Za-zÀ-ÖØ-öø-ӿ])(?=\w)(?:{whole})\b|(?=[^\x00-ӿ])(?:{anywhere}))"


# Not English, whose statements have rules of their own.
ANSWER = _any_of(
    "(?:end)?antwort endergebnis richtige_(?:option|lösung) antwoord svar(?:et)? vastaus "
    "réponse bonne_option respuesta resposta risposta (?:opción|opção|alternativa)_correc?ta "
    "opzione_corretta răspuns(?:ul)? válasz odpowiedź odpověď απάντηση ответ відповідь "
    "правильный_вариант cevap cevab[ıi] yanıt jawa[bp]an(?:nya)? đáp_án đáp_số câu_trả_lời jibu",
    "答案 答え 正解 正[确確](?:的)?(?:选项|選項) 答(?=[*】]{0,2}[:：]) 정답 (?<![가-힣])답 "
    "उत्तर जवाब উত্তর சரியான_விடை பதில் సమాధానం คำตอบ ال[إا]جابة الجواب پاسخ جواب תשובה",
)
# "So choose", before a letter.
PICKS = r"(?:(?:故|所以|因此|[应應][该該]?|本[题題]),?[ ]?[选選][择擇]?)"
IS = _any_of(
    "is ist lautet est es é è sería será seria serait sarebbe wäre är er on este to je είναι "
    "это будет adalah ialah là ni",
    "(?:[应應][该該]?|就)?[是为為] [选選] は 은 는 คือ هي هو היא",
)
OR = _any_of(
    "or oder ou o u oppure of(?=_(?-i:[A-Z])\\b) eller lub albo nebo или либо або veya ya_da atau "
    "hoặc hay au",
    "或者?是? [还還]是 または もしくは か 또는 혹은 이?나 या अथवा অথবা বা หรือ أو یا או",
)
AND = _any_of(
    "and und et y e en och i и і ve dan và na",
    "[和与與及、と] 以及 및 와 과 और এবং และ و ו",
)
BECAUSE = _any_of(
    "because since as weil denn parce porque pues pois ya_que perché poiché omdat ponieważ "
    "потому так_как çünkü karena vì",
    "因[为為] なぜなら 왜냐하면 क्योंकि เพราะ لأن",
)
# Just before what is denied.
NOT = _any_of(
    "not nicht kein[e]? pas no_es não(?:_é)? non_è niet nie(?:_jest)? не bukan không_phải(?:_là)?",
    "不[是为為选選] 不[能应應][该該]?[是选選] [并並]非 排除 ไม่ใช่ ليست?",
)
# Just after it.
IS_WRONG = _any_of(
    "(?:ist|is)_(?:falsch|nicht|fout|niet) est_(?:fausse|faux|incorrecte?) n'est_pas no_es não_é "
    "non_è (?:es|é|está|è)_(?:incorrec?t[ao]|fals[ao]|errad[ao]|sbagliat[ao]|errat[ao]) "
    "неверн?\\w{1,2} неправил\\w{2,4} не_подходит değil\\w{0,3} yanlış\\w{0,3} salah "
    "sai không_đúng",
    "[项項]?是?(?:[错錯]|不正[确確]|不[对對]) では(?:ありません|ない) は(?:誤り|間違|不正解) "
    "[이가은는]_(?:아[니닙닌]|틀|오답) नहीं गलत নয়",
)
IS_RIGHT = _any_of(
    "ist_(?:richtig|korrekt) est_(?:correcte?|juste) (?:es|é|está|è)_(?:la_|a_)?corre[ct]?t[ao]",
    "[项項]?是?正[确確] が正(?:しい|解) [이가]_정답 सही",
)
CANNOT_TELL = _any_of(
    "nicht_(?:bestimm|berechn)\\w{2,4} impossible_de_(?:déterminer|savoir|calculer) "
    "no_se_puede_(?:determinar|saber|calcular) não_é_possível_(?:determinar|saber|calcular) "
    "невозможно_определить",
    "(?:[无無]法|不能)(?:[确確]定|[计計]算|回答) (?:信息|条件)不足 わかりません 알_수_없",
)
# Common words of the languages that write 1.234,5.
DECIMAL_COMMA_WORDS = (
    r"\b(?:der|das|ist|sind|und|antwort|het|een|antwoord|est|les|donc|réponse|es|que|por"
    r"|respuesta|é|uma|são|resposta|è|sono|quindi|risposta|jest|odpowiedź|cevap|toplam|adalah"
    r"|jawaban\w*|là|đáp|[а-яії]{3,})\b"
)
