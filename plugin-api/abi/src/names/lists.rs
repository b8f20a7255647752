//! The names themselves, in lower case. One with a slash is the end of a path, and a `*` stands for any text.

/// What git, shells, editors and agents run by themselves.
#[rustfmt::skip]
pub(super) const GUARDED: &[&str] = &[
    // Git, and the managers of its hooks.
    ".git", ".gitconfig", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml",
    "lefthook.yaml", "lefthook.toml", ".lefthook.yml", "lefthook-local.yml", ".config/git", ".hg", ".jj", ".sl",
    // Shells.
    ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".zlogout", ".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
    ".ripgreprc", ".ssh", ".config/fish", ".config/direnv", ".config/mise",
    // Editors.
    ".vscode", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".vimrc", ".vim", ".exrc", ".nvim.lua", ".nvimrc",
    ".dir-locals.el", ".emacs", ".emacs.d", ".config/nvim", ".config/code", ".config/zed",
    // MCP clients and agents.
    ".mcp.json", ".claude", ".claude.json", ".cursor", ".codex", ".gemini", ".agents", ".windsurf", ".codeium", ".roo",
    ".kiro", ".continue", ".opencode", "opencode.json", "opencode.jsonc", ".config/claude", ".config/opencode",
    ".config/goose",
    // What a login starts.
    ".config/autostart", ".config/systemd", ".config/environment.d",
];

/// Files and folders that hold secrets.
#[rustfmt::skip]
pub(super) const HIDDEN: &[&str] = &[
    ".ssh", ".gnupg", ".password-store", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".pypirc", ".vault-token",
    ".aws", ".azure", ".kube", ".config/gcloud", ".config/gh", ".docker/config.json", ".terraformrc",
    "credentials.tfrc.json", ".cargo/credentials", ".cargo/credentials.toml", ".streamlit/secrets.toml", ".dev.vars",
    ".claude/.credentials.json", ".codex/auth.json", ".bash_history", ".zsh_history", "share/keyrings", ".mozilla",
    ".config/google-chrome", ".config/chromium",
];

/// Files that do. A folder of such a name, as a virtual environment in `.env/`, does not.
#[rustfmt::skip]
pub(super) const HIDDEN_FILES: &[&str] = &[
    "*.env", ".env.*", ".env-*", ".env_*", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p8",
    "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", ".npmrc",
];

/// A part of a name that marks it as an example, as in `.env.example`, or as a public key.
pub(super) const HARMLESS_PARTS: &[&str] = &["example", "sample", "template", "dist", "defaults", "schema", "pub"];

/// Folders of dependencies and builds. Package managers fill them with other people's projects, and nobody opens those.
#[rustfmt::skip]
pub(super) const EXEMPT: &[&str] = &[
    "node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".nox", "target", ".pnpm-store", ".npm",
];

/// Such folders in the user's home. In a root they are ordinary: a project may well have a `pkg/mod`.
pub(super) const CACHES: &[&str] = &[".cargo/registry", ".cargo/git", ".cache/uv", ".cache/pip", "pkg/mod"];

/// In a repository's own folder, what git runs or is led elsewhere by.
#[rustfmt::skip]
pub(super) const IN_A_REPOSITORY: &[&str] = &[
    "hooks", "config", "config.lock", "config.worktree", "commondir", "modules", "objects/info/alternates",
    "worktrees/*/commondir", "worktrees/*/gitdir", "worktrees/*/config.worktree",
];
