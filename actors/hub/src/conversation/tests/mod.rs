mod harness;
mod interim_text;
mod properties;
mod transitions;
