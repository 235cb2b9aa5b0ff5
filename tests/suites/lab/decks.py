import re


def check(reply, test):
    wanted = {str(deck + 1) for deck in range(test["options"]["decks"])}
    missing = sorted(wanted - set(re.findall(r"\d+", reply)))
    return 1 - len(missing) / len(wanted), f"missing decks: {', '.join(missing) or 'none'}"
