"""The `fake-news` command, a file per subcommand.

It stands outside `fake_news_detection` because importing that registers with transformers, which takes seconds.
"""
