"""Ways to write a credential, and code that only looks like one. `@@` marks the value's place."""

# Any value is a credential here, even plain words.
NAMED = r"""
db_password = "@@"
DB_PASSWORD=@@
  DBPassword:⏎    Type: String⏎    NoEcho: true⏎    Default: @@
"DBPassword": {⏎  "Type": "String",⏎  "NoEcho": true,⏎  "Default": "@@"⏎}
bcrypt.hashSync('@@', 10)
generate_password_hash("@@")
export API_KEY='@@'
  POSTGRES_PASSWORD: @@
  password: @@
spring.datasource.password=@@
{"clientSecret": "@@"}
"{\"api_key\": \"@@\"}"
const apiKey: string = "@@";
api_key: Optional[str] = "@@"
static final String DB_PASS = "@@";
const SECRET: &'static str = "@@";
var password string = "@@"
char wifi_password[] = "@@";
public string Password { get; set; } = "@@";
Dim password As String = "@@"
$config['db']['password'] = '@@';
'password' => '@@',
password <- "@@"
if password == "@@":
os.getenv("API_KEY", "@@")
os.environ.get(⏎    "JWT_SECRET",⏎    "@@",⏎)
config("SECRET_KEY", default="@@")
define('DB_PASSWORD', '@@');
props.setProperty("password", "@@");
const secret = process.env.JWT_SECRET || '@@';
getenv("DB_PASSWORD") ?: "@@"
env::var("API_KEY").unwrap_or("@@")
ENV.fetch("SMTP_PASSWORD") { "@@" }
password: ${DB_PASSWORD:-@@}
url: ${db.password:@@}
source.setPassword("@@");
builder.password("@@").build()
#define WIFI_PASSWORD "@@"
ENV DB_PASSWORD @@
tool --password @@ --verbose
java -Ddb.password=@@ -jar app.jar
requirepass @@
bindpw @@
password = @@
helm install --set db.auth.password=@@
let password = String::from("@@");
(def db-password "@@")
ftp.login("bot", "@@")
ftplib.FTP("files.corp.io", "bot", "@@")
bindpw @@
rootpw --plaintext @@
openssl rsa -passin pass:@@
<property name="password">⏎  <value>@@</value>
machine api.corp.io login bot password @@
- name: DB_PASSWORD⏎  value: @@
{"name": "API_SECRET", "value": "@@"}
variable "db_password" {⏎  type    = string⏎  default = "@@"⏎}
<password>@@</password>
<add key="ApiKey" value="@@" />
<string name="api_key">@@</string>
<key>APIKey</key>⏎<string>@@</string>
password: >-⏎  @@
Server=db;Password=@@;Port=1
jdbc:mysql://db/app?user=app&password=@@&ssl=true
postgres://app:@@@db.internal/app
app:@@@tcp(db:3306)/app
curl -u admin:@@ https://corp.io
mysql -u root -p@@ app
sshpass -p '@@' ssh host
docker login -u bot -p @@ registry.corp.io
redis-cli -h cache -a @@ ping
echo 'root:@@' | chpasswd
CREATE USER app IDENTIFIED BY '@@';
ALTER ROLE app WITH PASSWORD '@@';
kind: Secret⏎stringData:⏎  anything: @@
| Host | User | Password |⏎| --- | --- | --- |⏎| db | app | `@@` |
| **Password** | @@ |
name,password,role⏎ann,@@,owner
INSERT INTO users (name, password, role) VALUES⏎  ('a', NULL, 1),⏎  ('b', '@@', 2);
db.corp.io:5432:app:deploy:@@
sqlplus scott/@@@orcl
snmp-server community @@ RO
setenv DB_PASSWORD @@
senha = "@@"
gh secret set DEPLOY --body "@@"
"""
# These take a value with digits or symbols in it.
POSITIONAL = r"""
smtp.login("bot@corp.io", "@@")
requests.get(url, auth=("admin", "@@"))
DriverManager.getConnection(url, "app", "@@")
new NetworkCredential("app", "@@")
mysqli_connect("db", "app", "@@", "shop");
password = SecretStr("@@")
$password = ConvertTo-SecureString "@@" -AsPlainText
storePassword "@@"
INSERT INTO users (name, password) VALUES ('root', '@@');
token = "@@"
DB_PASSWORD_FOR_EU = "@@"
# The password is @@
export DB=@@
Log in with admin / @@
The password for staging is `@@`.
密码：@@
cy.get('#password').type('@@')
args:⏎  - --password⏎  - @@
DBPassword:⏎  Type: String⏎  Default: @@
unzip -P @@ a.zip
proxy = "bob:@@@proxy.corp.io:8080"
WiFi.begin("Home", "@@");
"""
# And these a generated one.
GENERATED = r"""
STRIPE_KEY = "@@"
    client-key-data: @@
  client_secret: @@
https://@@@github.com/corp/app.git
Authorization: Bearer @@
curl -H "X-Auth-Token: @@" https://corp.io
headers = {"Authorization": "Token @@"}
//registry.npmjs.org/:_authToken=@@
https://api.corp.io/v1/items?key=@@&page=2
https://corp.blob.core.windows.net/a?sv=2024&sig=@@
https://corp.webhook.office.com/webhookb2/@@
client = Client(account, "@@")
var jwtKey = []byte("@@")
jwt.sign(payload, '@@')
TOKEN_FOR_DEPLOYS = (⏎    "@@"⏎)
# The old key was @@, before the move.
client = Weather("@@")
https://api.corp.io/data?q=x&appid=@@
wss://node.corp.io/v3/@@
<string name="maps">@@</string>
"""
ORDINARY = r"""
token = tokens[0]
private_key: Ed25519PrivateKey = load()
password = request.form.password2
const password = process.env.DB_PASSWORD!;
password: Argon2Hash
password: string;
password VARCHAR(255) NOT NULL,
password = candidate
"password": "required|min:8"
password = base64Password
password = password1
login(user=user, password=password)
connect(⏎    password=stored_password⏎)
self.secret = secret
PASSWORD = DEFAULT_PASSWORD
token = oauth2Token
{password: "#loginPassword"}
api_key = os.environ["API_KEY"]
api_key = os.getenv("S3_API_KEY_2", "")
secret: ${{ secrets.DEPLOY_KEY }}
DB_PASSWORD=$DB_PASSWORD
DB_PASSWORD=$(cat /run/secrets/db)
password: "{{ vault_db_password }}"
password: op://Production/database/password
password: ENC[AES256_GCM,data:Zm9v,type:str]
password = var.db_password
password_file = "/run/secrets/db_password"
url = f"postgres://{user}:{password}@{host}/db"
label = {"password": "Password"}
"password": "Passwort!",
"password": "Contraseña",
"password": "Enter your password",
fields = ["password", "email", "password2"]
print("Password: " + password + " is set")
<input type="password" name="password" autocomplete="current-password">
fetch(url, {credentials: "same-origin"})
API_KEY_HEADER = "X-Api-Key"
ACCESS_TOKEN = "access_token"
token_url = "https://corp.io/oauth2/v2/token"
api_key = "your-api-key-here"
key = "user_settings_v2"
algorithm = sign(key, "PBKDF2WithHmacSHA256")
connect(host, "utf8mb4")
- name: DB_PASSWORD⏎  valueFrom:⏎    secretKeyRef: {name: db, key: password}
class="sk-fading-circle-with-a-long-name"
task-0123456789abcdefghijklmnop
sort_key = 'a1b2c3d4e5f6a7b8c9d0'
uses: corp/auth@8f4b7f84864484a7bf31766abe9204da3cbe65b3
session = load(user_id="3f2b8c1e-7a4d-4e9b-a1c2-5d6e7f8a9b0c")
"integrity": "sha512-Xq3vL0pZr8KtYw2NcB7mHd5JfGa9sUe1oRi4TbQx6WkVnMy=="
def test_parseXMLHttpRequestV2HeadersWithUTF8(self):
git clone https://user:pass@example.com/a.git; psql postgres://user:password@host/db
if loginAttempts%2 == 0 && user.Retries*5 > limit {
assert sha256(data) == "74bf20f876ffc474c0251908fcdce4b314f68d9dcbd7a085a368932ff2b2d409"
F-1a2b3c4d src/oauth2/user_v2.py:12 The password is logged (CVE-2031-1234)
| Setting | Meaning |⏎| --- | --- |⏎| `password` | The password of the user |
from auth.v2 import Argon2Hasher, Http401Error
Set password policy
docker run -u 1000:1000 app && curl localhost
if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):⏎    return load(text)
"""


def forms(table):
    return [line.replace("⏎", "\n") for line in table.strip("\n").split("\n")]
