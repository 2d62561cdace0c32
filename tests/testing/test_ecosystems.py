"""Each further runner, for real: found with no setting, and read test by test."""

import json
import os
from pathlib import Path

import pytest

from codejury.testing import reruns

from support import require, unavailable


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 1)


def broken(result):
    assert result.regressions, result.suites
    return [str(regression.test) for regression in result.regressions]


def tripled(project, path):
    return {path: project[path].replace("2 * ", "3 * ")}


SETTINGS = """SECRET_KEY = "dummy"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
"""
MANAGE = """import os, sys
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
from django.core.management import execute_from_command_line
execute_from_command_line(sys.argv)
"""
MODEL = """from django.db import models
class Order(models.Model):
    count = models.IntegerField()
    def price(self):
        return 2 * self.count
"""
ORDERS = """from django.test import TestCase
from shop.models import Order
class Orders(TestCase):
    def test_price(self):
        self.assertEqual(Order.objects.create(count=2).price(), 4)
    def test_starts_empty(self):
        self.assertEqual(Order.objects.count(), 0)
"""


def test_django_runs_with_its_settings_and_a_test_database(judge, our_python):
    project = {"manage.py": MANAGE, "settings.py": SETTINGS, "shop/__init__.py": ""}
    project |= {"shop/models.py": MODEL, "shop/tests.py": ORDERS}
    project = {f"web/{path}": text for path, text in project.items()}
    result = judge(project, tripled(project, "web/shop/models.py"))
    assert broken(result) == ["web/shop/tests.py::Orders::test_price"]
    assert (result.suites[0].name, result.suites[0].ran) == ("web (Django)", 2)


RUBY = {
    "RSpec": (
        "spec/%s_spec.rb",
        'RSpec.describe "Calc" do\n it("doubles") { expect(double_of(2)).to eq 4 }\n'
        " it { expect(double_of(0)).to eq 0 }\nend\n",
        "Calc > doubles",
    ),
    "minitest": (
        "test/%s_test.rb",
        'require "minitest/autorun"\nclass CalcTest < Minitest::Test\n'
        " def test_doubles = assert_equal(4, double_of(2))\n def test_zero = pass\nend\n",
        "CalcTest::test_doubles",
    ),
}


@pytest.mark.parametrize("runner", RUBY)
def test_ruby_goes_on_past_a_file_that_never_loaded(judge, runner):
    require("rspec")
    place, body, name = RUBY[runner]
    project = {"Gemfile": "", "lib/calc.rb": "def double_of(n) = 2 * n\n"}
    project |= {place % "calc": f'require "calc"\n{body}', place % "old": 'require "nothing"\n'}
    result = judge(project, tripled(project, "lib/calc.rb"))
    assert broken(result) == [f"{place % 'calc'}::{name}"]
    assert result.suites[0].name == runner
    assert f"1 passed; failing on the base too: {place % 'old'}" in result.suites[0].detail


def test_phpunit_loads_the_snapshot_through_the_checkouts_autoloader(judge, repo):
    require("phpunit")
    test = "<?php class CalcTest extends PHPUnit\\Framework\\TestCase {\n"
    test += "function testDoubles() { $this->assertSame(4, double_of(2)); } }\n"
    project = {
        ".gitignore": "vendor\n",
        "vendor/autoload.php": "<?php require dirname(__DIR__) . '/src/Calc.php';\n",
        "phpunit.xml": '<phpunit bootstrap="vendor/autoload.php"><testsuites><testsuite name="a">'
        "<directory>tests</directory></testsuite></testsuites></phpunit>",
        "src/Calc.php": "<?php function double_of($n) { return 2 * $n; }\n",
        "tests/CalcTest.php": test,
        "tests/OtherTest.php": test.replace("CalcTest", "OtherTest").replace("double_of(2)", "4"),
    }
    result = judge(project, tripled(project, "src/Calc.php"))
    assert broken(result) == ["tests/CalcTest.php::testDoubles"]
    assert result.suites[0].ran == 2


def test_mocha_runs_a_small_suite_whole_and_one_file_of_a_large_one(judge, node_modules):
    body = 'it("doubles", () => require("assert").equal(require("../calc")(2), 4));\n'
    project = {
        "package.json": json.dumps({"scripts": {"test": "nyc --reporter text mocha -R dot -b"}}),
        "calc.js": "module.exports = (n) => 2 * n;\n",
        "test/calc.js": body,
    }
    project["test/a.js"] = 'before(() => { global.two = 2; }); it("a", () => { two *= 2; });'
    project["test/calc.js"] = body.replace("4", "two")
    assert broken(judge(project, tripled(project, "calc.js"))) == ["test/calc.js::doubles"]
    project |= {f"test/{number}.js": "" for number in range(40)}
    project["test/calc.js"] = body.replace("4", "2 * two")
    project["test/slow.js"] = (
        'it("waits", function (done) { this.timeout(0); setTimeout(done, 6e5); });'
    )
    result = judge(project, tripled(project, "calc.js"), wait=0)
    assert (broken(result), result.suites[0].ran) == (["test/calc.js::doubles"], 1)


JAVA_TEST = """package shop;
public class CalcTest {
  @org.junit.Test public void doubles() { org.junit.Assert.assertEquals(4, Calc.twice(2)); }
}
"""
JAVA = {
    "src/main/java/shop/Calc.java": "package shop;\n"
    "class Calc { static int twice(int n) { return 2 * n; } }\n",
    "src/test/java/shop/CalcTest.java": JAVA_TEST,
    "src/test/java/misc/OtherTest.java": JAVA_TEST.replace("CalcTest", "OtherTest")
    .replace("Calc.twice(2)", "4")
    .replace("shop", "misc"),
}
PLUGIN = "<plugin><artifactId>maven-{}-plugin</artifactId><version>{}</version></plugin>"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>4.x</version></dependency></dependencies><build><plugins>%s</plugins></build></project>
"""
DEBIAN_MAVEN = Path("/usr/share/maven-repo")


def test_maven_runs_offline_from_the_users_repository(judge):
    require("mvn")
    plugins = ""
    for name in ("resources", "compiler", "surefire"):
        jars = sorted(DEBIAN_MAVEN.glob(f"org/apache/maven/plugins/maven-{name}-plugin/*/*.jar"))
        versions = [jar.parent.name for jar in jars] or unavailable(f"no maven-{name}-plugin")
        plugins += PLUGIN.format(name, max(versions, key=lambda v: [*map(int, v.split("."))]))
    settings = Path(os.environ["HOME"], ".m2/settings.xml")
    settings.parent.mkdir()
    settings.write_text(f"<settings><localRepository>{DEBIAN_MAVEN}</localRepository></settings>")
    project = JAVA | {"pom.xml": POM % plugins}
    result = judge(project, tripled(project, "src/main/java/shop/Calc.java"), wait=0)
    assert broken(result) == ["src/test/java/shop/CalcTest.java::doubles"]
    assert "expected:<4> but was:<6>" in result.regressions[0].output
    assert (result.suites[0].name, result.suites[0].ran) == ("Maven", 1)


def test_gradle_runs_the_covering_classes_of_a_subproject(judge):
    require("gradle")
    build = "apply plugin: 'java'\ndependencies { testImplementation files(%s) }\n"
    build %= "'/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar'"
    project = {f"calc/{path}": text for path, text in (JAVA | {"build.gradle": build}).items()}
    project["settings.gradle"] = "include 'calc'\n"
    # It is long and only near the change, but a second start would take longer still.
    near = "package shop;\nimport shop.CalcTest;\npublic class NearTest extends CalcTest {}\n"
    project["calc/src/test/java/shop/NearTest.java"] = near + "// ...\n" * 20_000
    repo_change = {"calc/src/test/java/shop/CalcTest.java": JAVA_TEST + "// edited\n"}
    result = judge(project, repo_change, wait=0)
    assert [(s.name, s.signal, s.detail) for s in result.suites] == [
        ("Gradle", "green", "2 passed; 1 more test file did not finish within tests.wait")
    ]


# No test framework can be fetched here, so the project is its own adapter to the real platform.
ADAPTER = """using System; using System.Collections.Generic;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
[FileExtension(".dll"), DefaultExecutorUri("executor://calc"), ExtensionUri("executor://calc")]
public class CalcTests : ITestDiscoverer, ITestExecutor {
  public void DiscoverTests(IEnumerable<string> s, IDiscoveryContext c, IMessageLogger l,
    ITestCaseDiscoverySink k) {}
  public void RunTests(IEnumerable<TestCase> t, IRunContext c, IFrameworkHandle h) {}
  public void Cancel() {}
  public void RunTests(IEnumerable<string> sources, IRunContext c, IFrameworkHandle h) {
    foreach (var source in sources)
      h.RecordResult(new TestResult(new TestCase("CalcTests.Doubles", new Uri("executor://calc"),
        source)) { ErrorMessage = $"got {Calc.Twice(2)}",
        Outcome = Calc.Twice(2) == 4 ? TestOutcome.Passed : TestOutcome.Failed });
  }
}
"""
CSPROJ = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
<IsTestProject>true</IsTestProject><AssemblyName>Calc.TestAdapter</AssemblyName>
<GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
<RunAnalyzers>false</RunAnalyzers></PropertyGroup><ItemGroup>
<Reference Include="$(MSBuildToolsPath)/testhost.dll;$(MSBuildToolsPath)/*TestPlatform*.dll"/>
</ItemGroup></Project>
"""


def test_dotnet_is_read_from_its_trx_report(judge, monkeypatch):
    dotnet = os.environ.get("CODEJURY_TEST_DOTNET") or unavailable("no dotnet")
    monkeypatch.setenv("PATH", f"{os.path.dirname(dotnet)}:{os.environ['PATH']}")
    project = {"Calc.csproj": CSPROJ, "tests/CalcTests.cs": ADAPTER}
    project["Calc.cs"] = "static class Calc { public static int Twice(int n) => 2 * n; }\n"
    result = judge(project, tripled(project, "Calc.cs"))
    assert broken(result) == ["tests/CalcTests.cs::Doubles"]
    assert "got 6" in result.regressions[0].output
