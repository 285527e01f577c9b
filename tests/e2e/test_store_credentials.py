"""Where the keys to a bucket come from, how they are renewed, and that nobody else sees them."""

import datetime
import ssl
from urllib.parse import parse_qsl

import pytest
from support import failed_start, wait_until
from support.cases import fit, inventory, refused
from support.s3 import SECRET, Response
from support.s3_proxy import Proxy, error

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
ROLE = "arn:aws:iam::123456789012:role/gpserve"


class Sts:
    """Has a proxy give out keys for the token that is in `file` now."""

    def __init__(self, proxy, file, seconds):
        self.proxy, self.file, self.seconds = proxy, file, seconds
        self.tokens, self.is_down = [], False
        file.write_text("hidden+first\n")
        self.env = NO_KEYS | {"AWS_WEB_IDENTITY_TOKEN_FILE": str(file), "AWS_ROLE_ARN": ROLE}
        proxy.keys = {}
        proxy.rule = lambda request: self.assume(request) if request.method == "POST" else None

    def assume(self, request):
        form = dict(parse_qsl(request.body.decode()))
        assert (form["Action"], form["RoleArn"]) == ("AssumeRoleWithWebIdentity", ROLE)
        self.tokens.append(token := form["WebIdentityToken"])
        if self.is_down:
            refusal = error(400, "InvalidIdentityToken", f"{token} is not valid")
            return Response(400, b"<ErrorResponse>%s</ErrorResponse>" % refusal.body)
        key = f"key{len(self.tokens)}"
        secret, session = self.proxy.keys[key] = f"hidden-{key}", "hidden/+=" * 200
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=self.seconds)
        text = f"<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>"
        text += f"<SessionToken>{session}</SessionToken><Expiration>{expiry:%FT%T.%fZ}</Expiration>"
        for element in ["Credentials", f"{form['Action']}Result", f"{form['Action']}Response"]:
            text = f"<{element}>\n{text}\n</{element}>"
        return Response(200, text.encode())


def test_the_variables_give_a_session_and_a_region(start_server, bucket, proxy):
    proxy.keys, proxy.region = {"temporary": (SECRET, "session")}, "eu-west-1"
    env = {"AWS_ACCESS_KEY_ID": "temporary\n", "AWS_SESSION_TOKEN": "session"}
    server = start_server(store=bucket.through(proxy), env=env | {"AWS_REGION": proxy.region})
    assert fit(server.api).version == 1


def test_a_file_of_profiles_is_read_again_when_its_keys_end(start_server, bucket, proxy, tmp_path):
    def issue(key):
        (tmp_path / "new").write_text(
            "# Ours\n[default]\naws_access_key_id = other\naws_secret_access_key = other\n\n"
            f"[team.a]\naws_access_key_id = {key}\naws_secret_access_key={key}/=\n"
        )
        proxy.keys[key] = (f"{key}/=", None)
        (tmp_path / "new").replace(tmp_path / "credentials")
        proxy.keys = {key: proxy.keys[key]}

    issue("first")
    env = {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"), "AWS_PROFILE": "team.a"}
    api = start_server(store=bucket.through(proxy), env=NO_KEYS | env).api
    issue("second")
    assert fit(api).version == 1


def test_a_web_identity_is_renewed_unasked_with_the_latest_token(
    start_server, bucket, proxy, tmp_path
):
    sts = Sts(proxy, tmp_path / "token", seconds=1)
    api = start_server(store=bucket.through(proxy), env=sts.env).api
    (tmp_path / "new").write_text("hidden+second")
    (tmp_path / "new").replace(sts.file)
    wait_until(lambda: "hidden+second" in sts.tokens)
    assert sts.tokens[0] == "hidden+first"
    assert fit(api).version == 1


def test_keys_that_are_rejected_are_renewed_and_none_is_told(start_server, bucket, proxy, tmp_path):
    sts = Sts(proxy, tmp_path / "token", seconds=3600)
    server = start_server("--log-level", "debug", store=bucket.through(proxy), env=sts.env)
    assert (fit(server.api).version, len(sts.tokens)) == (1, 1)
    proxy.keys = {}
    assert (fit(server.api).version, len(sts.tokens)) == (2, 2)

    sts.is_down, proxy.keys = True, {}
    wait_until(lambda: server.events("store_lost"))
    with refused("UNAVAILABLE", "STORE_UNAVAILABLE", "InvalidIdentityToken"):
        inventory(server.api)
    said = failed_start("--store", bucket, env=server.env)
    assert "InvalidIdentityToken" in said
    assert "hidden" not in said + server.log()

    sts.is_down = False
    wait_until(lambda: server.events("store_back"))


@pytest.mark.parametrize(
    ("env", "file", "said"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hidden"}, None, "SignatureDoesNotMatch"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, None, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SESSION_TOKEN": "hidden\nx: y"}, None, "AWS_ACCESS_KEY_ID"),
        (NO_KEYS | {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, None, "AWS_ROLE_ARN"),
        (NO_KEYS, None, "no credentials"),
        (NO_KEYS, "[other]\naws_secret_access_key = hidden", 'profile "default"'),
        (NO_KEYS, "[default]\nhidden", "line 2"),
    ],
)
def test_bad_credentials_stop_the_start(bucket, tmp_path, env, file, said):
    if file:
        (tmp_path / "credentials").write_text(file)
    env = bucket.env | env | {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials")}
    message = failed_start("--store", bucket, env=env)
    assert said in message and "hidden" not in message


def test_the_certificate_of_the_endpoint_is_checked(start_server, seaweed, bucket, pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "server.crt", pki / "server.key")
    with Proxy(seaweed, context) as proxy:
        store = bucket.through(proxy)
        env = store.env | {"AWS_MAX_ATTEMPTS": "1"}
        assert "certificate" in failed_start("--store", store, env=env)
        assert proxy.seen == []
        server = start_server(store=store, env={"AWS_CA_BUNDLE": str(pki / "ca.crt")})
        assert fit(server.api).version == 1
