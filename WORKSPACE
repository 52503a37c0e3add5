workspace(name = "weir")

load("//third_party:repositories.bzl", "weir_repositories")

weir_repositories()
