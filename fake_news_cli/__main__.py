"""For launchers, as in `accelerate launch -m fake_news_cli detect ...`."""

import sys

from .main import main

sys.exit(main())
