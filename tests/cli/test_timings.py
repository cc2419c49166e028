"""`hotloop speedup` on given timings, whose right answers are known, and the forms of its report."""

import unittest
from html.parser import HTMLParser

from harness import CommandTest

AMDAHL = ["serial=8s,8s", "2=4.4", "4=2.6", "8=1.7s,1.7s"]  # a tenth is serial
LONG = "name,threads,time (ms)\nserial,1,1200.5\nomp,4,400.25\ncuda,,100\n"
LONG_TIMES = {("serial", 1): 1200.5e3, ("omp", 4): 400.25e3, ("cuda", None): 100e3}
SIZES = "n,serial (ms),4 threads (ms),GPU time (us)\n10,1,0.5,2000\n1000,4,2,500\n100000,400,200,10000\n"


def times(report):
    return {(row["name"], row["threads"]): row["time_us"] for row in report["times"]}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


class Arguments(CommandTest):
    def test_the_headline_is_against_the_best_cpu_time(self):
        report = self.json("speedup", *AMDAHL, "gpu=850ms,850ms", "gpu kernel=0.1")
        self.assertEqual((report["headline"]["speedup"], report["headline"]["verdict"]), (2, "faster"))
        self.assertEqual(report["headline"]["baseline"]["threads"], 8)
        self.assertTrue(report["summary"].startswith("The GPU wins"))
        flattering = {key: round(pair["speedup"], 2) for key, pair in report["flattering"].items()}
        self.assertEqual(flattering, {"one_core": 9.41, "kernel_only": 17, "kernel_only_one_core": 80})

    def test_each_verdict_is_said(self):
        for words, said in [
            ([*AMDAHL, "cuda=3.4,3.4"], "The CPU wins.* 0.500x .* 2.00x as long"),
            (["cpu=1.0,1.2,1.1", "gpu=1.15,0.95,1.05"], "No difference"),
            (["before=3", "after=1"], "after over before is 3.00x .no interval"),
            (["before=1.0,1.0", "after=4.0,4.0"], "Slower.* 0.250x"),
            (["serial=3", "gpu=1"], "one core only, which flatters"),
            (["serial=3", "gpu kernel=1"], "Not determined"),
        ]:
            self.assertRegex(self.hotloop("speedup", *words).stdout.replace("\n", " "), said)

    def test_scaling(self):
        report = self.json("speedup", *AMDAHL)
        fit, last = report["scaling"]["amdahl"], report["scaling"]["points"][-1]
        self.assertEqual((fit["serial_share"], fit["overhead_share"], fit["ceiling"]), (0.1, 0, 10))
        self.assertEqual((last["threads"], last["karp_flatt"], last["gustafson"]), (8, 0.1, 7.3))
        self.assertAlmostEqual(last["efficiency"], 8 / 1.7 / 8, places=5)
        self.assertEqual([limit["cause"] for limit in report["limits"]], ["not determined"])

    def test_names_and_units(self):
        report = self.json("speedup", "omp@2=1m2.5s", "omp, 4 threads=1:02.5", "v2=250 µs", "ship=1e-3")
        wanted = {("omp", 2): 62.5e6, ("omp", 4): 62.5e6, ("v2", None): 250, ("ship", None): 1000}
        self.assertEqual(times(report), wanted)
        self.assertEqual({row["on"] for row in report["times"]}, {"cpu"})

    def test_wrong_usage(self):
        for words, cause in [
            ([], "give a C file"),
            (["a=1"], "two things"),
            (["a=1", "b=0"], "is zero"),
            (["a=1", "b=-2"], "not a positive number"),
            (["a=1", "b=nan"], "not a positive number"),
            (["a=1", "b=2 weeks"], "not a time"),
            (["a=1", "b=1,5"], "one time or two"),
            (["a=1", "b=1,5s"], "has no unit"),
            (["a=1", "b=2", "--bind", "n"], "only to a C file"),
            (["a=1", "b=2", "--html", "kernel.c"], "an input's name"),
            (["a=1", "b=2", "--html", "-", "--markdown", "-"], "only one form"),
        ]:
            self.assertIn(cause, self.hotloop("speedup", *words, status=2).stderr)


class Sheets(CommandTest):
    def sheet(self, text, **how):
        (self.folder / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return self.json("speedup", "t.csv", **how)

    def test_as_spreadsheets_save_it(self):
        for text in [
            LONG,
            "\ufeff" + LONG.replace("\n", "\r\n"),
            LONG.replace(",", "\t"),
            "sep=;\n" + LONG.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
            LONG.replace("1200.5", '"1,200.5"').replace("400.25", "0.40025 s"),
            "My runs,,\nMachine:,lab 3,\n,,\n" + LONG + ",,\nAverage,,566.9\n",
            "Time [ms], Speed-up, Cores, Program\n1200.5,1,1,serial\n400.25,3,4,omp\n100,12,-,cuda",
            "Run,serial (s),omp 4 threads (ms),cuda (ms)\n1,1.2005,400.25,100\n2,1.2005,400.25,\n",
            "serial (s),omp@4 \uff08ms\uff09,cuda (ms),Remarks\n1.2005,400.25,100,checked\n",
            "name,run 1,run 2,mean\nserial,1.2005,1.2005,9\nomp@4,0.40025,0.40025,9\ncuda,.1,.1,9\n",
        ]:
            with self.subTest(text):
                self.assertEqual(times(self.sheet(text)), LONG_TIMES)

    def test_sizes_give_a_crossover(self):
        report = self.sheet(SIZES)
        self.assertEqual((report["sweep"]["crossover"], report["sweep"]["wins"]), (100, [1000, 100000]))
        self.assertEqual(report["headline"]["speedup"], 20)

    def test_what_is_unclear_is_refused(self):
        for text, cause in [
            ("name;time\na;1,234\nb;2,500\n", "row 2, column 'time': '1,234' has a comma"),
            ("name;time\na;1,5\nb;2.5\n", "different decimal marks"),
            ("name,time\r\na,1\r\nb,fast\r\n", "row 3, column 'time': 'fast'"),
            ("name,time\na,1,5\nb,2,5\n", "row 2 has more cells"),
            ("threads,time\n1,4\n2.5,2\n", "not a number of threads"),
            ("1,12\n2,6\n4,3\n", "where a heading should be"),
            ('name,time\n"a,1\nb,2\n', "quotation mark"),
            (LONG.encode("utf-16"), "CSV UTF-8"),
            ("a," * 2000 + "\n1,2\n", "1000 columns"),
            ("", "no columns"),
        ]:
            with self.subTest(text):
                self.assertIn(cause, self.sheet(text, status=1)["error"])


class Forms(CommandTest):
    NAME = "<script>alert(1)</script> & [a](b) | *c*"

    def test_html_is_self_contained_and_names_stay_text(self):
        (self.folder / "<b>.csv").write_text(SIZES.replace("4 threads", self.NAME.replace("/", "") + "@4"))
        self.hotloop("speedup", "<b>.csv", "--html", "r.html")
        text = (self.folder / "r.html").read_text()
        page = Page(text)
        self.assertEqual(page.tags.count("svg"), 3)
        self.assertFalse({"script", "b", "link", "img"} & set(page.tags))
        self.assertFalse({"src", "href"} & page.attributes)
        self.assertNotRegex(text, r"url\(|@import|\bnan\b|\binf\b")
        for part in ("<b>.csv", "<script>alert", "crossover", "Amdahl fit"):
            self.assertIn(part, page.text)

    def test_markdown_and_the_terminal_keep_names_as_text(self):
        words = ["speedup", f"{self.NAME}=2", "b\x1b[31m\n=1"]
        text = self.hotloop(*words, "--markdown", "-").stdout
        self.assertIn(r"\<script\>alert(1)\</script\> \& \[a\](b) \| \*c\*", text)
        self.assertTrue(text.startswith("# Given timings\n"))
        self.assertNotIn("\x1b", self.hotloop(*words).stdout)

    def test_a_report_that_cannot_be_written(self):
        for path in ("missing/r.html", "/dev/full"):
            self.assertIn("cannot write", self.hotloop("speedup", *AMDAHL, "--html", path, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
