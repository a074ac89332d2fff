import subprocess
import sys


def test_help_the_web_server_and_beat_never_import_torch():
    code = "import sys, cropclaim.cli.commands, cropclaim.web.server, worker.app; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
