//! The languages of user-facing text.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lang {
    #[default]
    #[serde(rename = "en")]
    En,
    #[serde(rename = "zh")]
    Zh,
}

impl Lang {
    /// Reads a language tag or name, such as `zh-TW`, `en_US.UTF-8` or `中文`.
    pub fn parse(name: &str) -> Option<Self> {
        match name.to_lowercase().split(['-', '_', '.']).next()? {
            "en" | "english" | "英文" | "英语" => Some(Self::En),
            "zh" | "cn" | "chinese" | "中文" => Some(Self::Zh),
            _ => None,
        }
    }

    pub fn select<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::En => english,
            Self::Zh => chinese,
        }
    }
}

/// Declares a catalogue: one function per sentence, taking the language and the named values.
/// A sentence that lacks a language, or names a value that it is not given, does not compile.
///
/// `catalogue! { queued(position) "Queued as number {position}." "已排队，第 {position} 位。"; }`
#[macro_export]
macro_rules! catalogue {
    ($($name:ident($($value:ident),*) $english:literal $chinese:literal;)*) => {$(
        pub fn $name(lang: $crate::lang::Lang $(, $value: impl ::std::fmt::Display)*) -> String {
            match lang {
                $crate::lang::Lang::En => format!($english $(, $value = $value)*),
                $crate::lang::Lang::Zh => format!($chinese $(, $value = $value)*),
            }
        }
    )*};
}
