"""The page of `gradcc inspect --html`."""

from pathlib import Path

import pytest

MODELS = Path(__file__).parents[2] / "models"
MARKUP = '</script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"><!--'


@pytest.fixture
def inspected(gradcc, browser, tmp_path):
    pages = []

    def inspect(model, *options):
        gradcc("inspect", model, *options, "--html", tmp_path / "page.html")
        pages.append(browser.open(tmp_path / "page.html"))
        return pages[-1]

    yield inspect
    assert [page.problems for page in pages] == [[]]


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_line_leads_to_its_source_and_back(inspected, target):
    page = inspected(MODELS / "mnist_cnn.py", "--target", target)
    page.click("a.line", "F.relu(self.fc1(x))")
    assert "fc1_weight_grad" in page.texts("#matches a")
    assert page.texts("#detail h2")[0].endswith("fc1_forward")

    page.click("#matches a", "fc1_weight_grad")
    assert "fc1 backward + Adam" in page.texts("#detail dd")
    assert any("exp_avg_sq" in code for code in page.texts("#detail pre"))
    assert "for" in page.texts("#detail pre .k") or "enum" in page.texts("#detail pre .k")
    page.click(".opens", "vec_store")
    assert page.texts(".definition .definition .place")[0].startswith("kernels/vec.")

    page.click("#detail h2 .chip")
    assert "fc1_weight_grad" in page.texts("#detail dd a")
    page.click("#detail dd a", "fc1_weight_grad")
    page.click(".quote", "mnist_cnn.py:29")
    assert "self.fc1(x)" in page.texts(".line.selected")[0]
    page.back()
    assert page.texts(".line.selected") == []


def test_the_graph_the_list_and_the_memory_plan_select(inspected):
    page = inspected(MODELS / "mnist_cnn.py", "--cpu", "x86-64-v3")
    page.click(".block", "winograd")
    assert page.texts("#detail h2") == ["1conv2_forward"]
    page.press("k")
    assert page.texts("#detail h2") == ["1conv1_forward"]
    assert page.texts(".block.selected") == ["conv", ""]  # the ReLU shares its stage
    page.click(".layer", "flatten")
    assert "costs nothing" in page.texts("#detail")[0]

    page.click("button", "Kernels in order")
    assert len(page.texts(".barrier")) == len(page.texts(".kernel")) - 1
    page.click(".buffer")
    assert page.texts(".stage.selected span") == ["input_forward"]
    assert page.texts(".buffer.selected")


def test_resnet50_can_be_searched_into_the_library(inspected):
    page = inspected(MODELS / "stl10_resnet50.py")
    assert len(page.texts(".layer")) > 170
    page.press("/layer3.4.conv2")
    page.click("#matches a", "layer3_4_conv2_weight_grad")
    assert page.texts('#file-tabs [aria-pressed="true"]') == ["resnet.py"]
    assert any("self.conv2" in line for line in page.texts(".line.related"))
    assert page.texts("#detail pre")


def test_markup_in_the_model_stays_text(inspected, tmp_path):
    model = tmp_path / "<b>.py"
    model.write_text(
        "from torch import nn\n"
        "model = nn.Sequential(nn.Flatten())\n"
        "model.add_module('<script>', nn.Linear(784, 10))\n"
        f"model.add_module({MARKUP.replace('.', '_')!r}, nn.Linear(10, 10))  # {MARKUP}\n"
    )
    page = inspected(model, "--input", "1x28x28", "--asm")
    page.click(".layer", "onerror")
    page.click(".layer", "<script>")
    assert "input + <script>" in page.texts("#detail dd")
    assert "hot loop" in page.texts("#detail summary")[0]
    assert MARKUP in page.texts("#python")[0]
    assert page.texts("#file-tabs button") == ["<b>.py"]
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]
