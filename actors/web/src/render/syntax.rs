//! The comment delimiters, quotes and keywords of each language family. Lists are
//! space-separated strings.

pub struct Syntax {
    names: &'static str,
    pub line_comment: Option<&'static str>,
    pub block_comment: Option<(&'static str, &'static str)>,
    /// Longer delimiters first.
    pub quotes: &'static str,
    pub capitalised_types: bool,
    keywords: &'static str,
    is_case_insensitive: bool,
}

impl Syntax {
    pub fn is_keyword(&self, word: &str) -> bool {
        let mut keywords = self.keywords.split_ascii_whitespace();
        keywords.any(|keyword| {
            if self.is_case_insensitive { keyword.eq_ignore_ascii_case(word) } else { keyword == word }
        })
    }
}

pub fn find_by_language(language: &str) -> Option<&'static Syntax> {
    SYNTAXES.iter().find(|syntax| syntax.names.split(' ').any(|name| name == language))
}

const C_LIKE: Syntax = Syntax {
    names: "",
    line_comment: Some("//"),
    block_comment: Some(("/*", "*/")),
    quotes: "\" '",
    capitalised_types: true,
    keywords: "",
    is_case_insensitive: false,
};

const SCRIPT_LIKE: Syntax =
    Syntax { line_comment: Some("#"), block_comment: None, capitalised_types: false, ..C_LIKE };

static SYNTAXES: [Syntax; 13] = [
    Syntax {
        names: "rust rs",
        quotes: "\"",
        keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop \
            match mod move mut pub ref return self static struct super trait true type unsafe use where while",
        ..C_LIKE
    },
    Syntax {
        names: "javascript js mjs cjs jsx typescript ts tsx json jsonc json5",
        quotes: "\" ' `",
        keywords: "as async await break case catch class const continue default delete else enum export \
            extends false finally for from function if implements import in instanceof interface let new \
            null of return static switch this throw true try type typeof undefined var while yield",
        ..C_LIKE
    },
    Syntax {
        names: "go golang",
        quotes: "\" ' `",
        keywords: "break case chan const continue default defer else false for func go if import interface \
            map nil package range return select struct switch true type var",
        ..C_LIKE
    },
    Syntax {
        names: "c h cpp cc cxx hpp c++ cs csharp java kotlin kt kts scala swift dart php zig proto",
        keywords: "abstract auto bool break case catch char class const continue default define do double \
            else enum extends false final float fn for fun func function guard if implements import include \
            int interface let long namespace new nil null nullptr override package private protected public \
            return sizeof static struct switch template this throw true try typedef unsigned using val var \
            virtual void when while",
        ..C_LIKE
    },
    Syntax { names: "css scss less", line_comment: None, capitalised_types: false, ..C_LIKE },
    Syntax {
        names: "python py pyi",
        quotes: "\"\"\" ''' \" '",
        capitalised_types: true,
        keywords: "False None True and as assert async await break class continue def del elif else except \
            finally for from global if import in is lambda not or pass raise return self try while with yield",
        ..SCRIPT_LIKE
    },
    Syntax {
        names: "ruby rb elixir ex exs",
        capitalised_types: true,
        keywords: "begin case class def defmodule defp do else elsif end ensure false fn if module nil \
            require rescue return self true unless when while yield",
        ..SCRIPT_LIKE
    },
    Syntax {
        names: "sh bash zsh shell fish makefile make",
        keywords: "case do done elif else esac exit export fi for function if in local return then until while",
        ..SCRIPT_LIKE
    },
    Syntax {
        names: "dockerfile containerfile",
        keywords: "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM LABEL RUN USER VOLUME WORKDIR",
        ..SCRIPT_LIKE
    },
    Syntax { names: "toml yaml yml ini conf env tf hcl nix", keywords: "true false null", ..SCRIPT_LIKE },
    Syntax {
        names: "sql",
        line_comment: Some("--"),
        capitalised_types: false,
        is_case_insensitive: true,
        keywords: "alter and as by create delete drop from group having in index insert into is join key \
            left limit not null on or order primary select set table union update values where with",
        ..C_LIKE
    },
    Syntax {
        names: "lua",
        line_comment: Some("--"),
        keywords: "and do else elseif end false for function if in local nil not or return then true while",
        ..SCRIPT_LIKE
    },
    Syntax {
        names: "html htm xml svg vue svelte",
        line_comment: None,
        block_comment: Some(("<!--", "-->")),
        quotes: "\"",
        ..SCRIPT_LIKE
    },
];
