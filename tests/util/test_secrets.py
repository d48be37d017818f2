import base64

import pytest

from ptc_contracts.util.secrets import redacted

LOGIN = base64.b64encode(b"ada:hunter2").decode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://app:hunter2@db/shop", "postgresql://•@db/shop"),
        ("redis://:hunter2@cache:6379", "redis://•@cache:6379"),
        ("amqp://app:p@ss/w#rd@queue/ failed", "amqp://•@queue/ failed"),
        ("https://ghtoken@example.com/repo", "https://•@example.com/repo"),
        (r"https:\/\/app:hunter2@db\/x", r"https:\/\/•@db\/x"),
        ("/cb?db=postgres%3A%2F%2Fapp%3Ahunter2%40db", "/cb?db=postgres%3A%2F%2F•%40db"),
        ("/cb?next=%2Fa%3Ftoken%3Dabc%26page%3D2", "/cb?next=%2Fa%3Ftoken%3D•%26page%3D2"),
        ("<wsse:Password>a b</wsse:Password>", "<wsse:Password>•</wsse:Password>"),
        ("deploy --api-key abc --now", "deploy --api-key • --now"),
        ("Command '['curl', '-u', 'ada:hunter2']' failed", "Command '['curl', '-u', 'ada:•']' failed"),
        ("sent gsk_" + "a1" * 20, "sent •"),
        ("app:hunter2@tcp(db:3306)/shop", "app:•@tcp(db:3306)/shop"),
        ("jdbc:oracle:thin:app/hunter2@db:1521", "jdbc:oracle:thin:app/•@db:1521"),
        ("UID=app;PWD=hunter2;Database=x", "UID=app;PWD=•;Database=x"),
        ("UID=app;Pwd={a;b}}c};Database=x", "UID=app;Pwd=•;Database=x"),
        ("User Id=app;Password=two words&more;Pooling=true", "User Id=app;Password=•;Pooling=true"),
        ("host=db password=a&b,c user=app", "host=db password=• user=app"),
        ("host=db password='two words' user=app", "host=db password='•' user=app"),
        ("AccountName=a;AccountKey=abc+/==;Suffix=x", "AccountName=a;AccountKey=•;Suffix=x"),
        ("SharedAccessKey=abc=", "SharedAccessKey=•"),
        ("aws_secret_access_key = abc/def", "aws_secret_access_key = •"),
        ('{"password": "a \\"b\\" c", "user": "ada"}', '{"password": "•", "user": "ada"}'),
        ('"{\\"client_secret\\": \\"a b\\", \\"n\\": 1}"', '"{\\"client_secret\\": \\"•\\", \\"n\\": 1}"'),
        ("{'Authorization': 'Basic anything'}", "{'Authorization': '•'}"),
        (
            "[(b'authorization', b'Token abc'), (b'x-api-key', b'abc')]",
            "[(b'authorization', b'•'), (b'x-api-key', b'•')]",
        ),
        ("Proxy-Authorization: Digest a=b, c=d\nHost: x", "Proxy-Authorization: •\nHost: x"),
        ("Authorization: 0a1b2c3d4e5f6a7b was refused", "Authorization: • was refused"),
        ("Set-Cookie: id=abc; Secure", "Set-Cookie: •"),
        (f"sent Basic {LOGIN} twice", "sent Basic • twice"),
        ("sent Bearer abc.def-ghi", "sent Bearer •"),
        ("GET /v1?key=abc&page=2&sig=d%2Fe", "GET /v1?key=•&page=2&sig=•"),
        ("/cb#access_token=abc&state=1", "/cb#access_token=•&state=1"),
        ("/f?X-Amz-Credential=a%2Fb&X-Amz-Signature=c", "/f?X-Amz-Credential=•&X-Amz-Signature=•"),
        ("https://hooks.slack.com/services/T0/B0/abc gave 404", "https://hooks.slack.com/services/• gave 404"),
        ("https://api.telegram.org/bot1:abc/getMe", "https://api.telegram.org/bot•"),
        (f"bad key sk-{'x' * 20}, ghp_{'x' * 20} or AKIA{'X' * 16}", "bad key •, • or •"),
        (f"expired: eyJ{'a' * 10}.{'b' * 10}.ccc.", "expired: •."),
        ("-----BEGIN EC PRIVATE KEY-----\nabc\n-----END", "-----BEGIN EC PRIVATE KEY-----•-----END"),
    ],
)
def test_a_credential_is_hidden_and_the_rest_is_kept(text, expected):
    expected = expected.replace("•", "[redacted]")
    assert redacted(text) == redacted(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Basic authentication failed for ada@example.com",
        "https://example.com:8443/users/ada@example.com?page=2",
        "https://example.com/?to=ada@example.com",
        "card authorization: declined by the issuer, cookie: out of stock",
        "https://[::1]:80/@ada",
        "max_tokens: 500, KeyError: 'key', status code=404",
        "the password is too short, and the token has expired",
        "no parcel in ASIA-PACIFIC for task-123456789",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redacted(text) == text


def test_a_known_secret_is_hidden_however_it_is_quoted(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a/b c\\d+e")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ada Lovelace")
    text = "a/b c\\d+e a%2Fb%20c%5Cd%2Be a/b c\\\\d+e pin pinned Ada Lovelace"
    assert redacted(text, "pin", None) == "[redacted] " * 4 + "pinned Ada Lovelace"


@pytest.mark.parametrize("piece", ["a:", "://", "://a:", "eyJ", "pwd={", "token='", 'token=\\"', "basic ", "-"])
def test_a_long_text_is_redacted_to_its_end(piece):
    assert redacted(piece * 20_000 + "\n ?key=abc").endswith("?key=[redacted]")
