//! What a caller asks of a sandbox, and what it got.

use std::path::PathBuf;

use crate::{Error, Inert, Limit, Limits, Network, Published, Result, Tier, parse_duration, wire};

wire! { params:
    #[derive(Default)]
    #[serde(default)]
    pub struct Confinement {
        /// By default `workspace` for a task, `none` for the owner's other programs, and inside a sandbox its own.
        pub tier: Option<Tier>,
        /// Hosts, `*.wildcards`, either with a `:port`, and presets.
        pub allow: Vec<String>,
        /// Allow no host, whatever the settings say. A task keeps its model route.
        pub offline: bool,
        /// Put a refused host, or a request past the grant, to a person.
        pub ask: bool,
        pub mounts: Vec<SharedFolder>,
        /// Ports inside to open on the host's loopback.
        pub publish: Vec<u16>,
        /// Credentials from the settings, by name.
        pub credentials: Vec<String>,
        pub limits: Limits,
        /// The server notes here that a person has let it go past the caller's grant.
        #[serde(skip)]
        pub approved: bool,
    }

    #[derive(PartialEq, Eq)]
    pub struct SharedFolder {
        pub path: PathBuf,
        #[serde(default)]
        pub writable: bool,
    }
}

wire! {
    /// A sandbox as it runs.
    #[derive(Default)]
    pub struct Confined {
        pub limits: Limits,
        pub published: Vec<Published>,
        pub network: Network,
    }
}

impl Limits {
    pub const ALL: [Limit; 6] =
        [Limit::Memory, Limit::Processes, Limit::FileSize, Limit::Scratch, Limit::Time, Limit::Output];

    pub fn slot(&mut self, limit: Limit) -> &mut Option<u64> {
        match limit {
            Limit::Memory => &mut self.memory,
            Limit::Processes => &mut self.processes,
            Limit::FileSize => &mut self.file_size,
            Limit::Scratch => &mut self.scratch,
            Limit::Time => &mut self.time,
            Limit::Output => &mut self.output,
        }
    }

    /// Fills the limits that are not set from `other`.
    #[must_use]
    pub fn or(mut self, mut other: Self) -> Self {
        for limit in Self::ALL {
            *self.slot(limit) = self.slot(limit).or(*other.slot(limit));
        }
        self
    }

    /// Sets a limit from text: a time such as `10m`, or an amount such as `512M` or `4GiB`, in powers of 1,024.
    pub fn set(&mut self, limit: Limit, text: &str) -> Result<()> {
        let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.to_ascii_uppercase();
        let power = ["", "K", "M", "G", "T"]
            .iter()
            .position(|known| *known == unit.trim_end_matches('B').trim_end_matches('I'));
        let amount = digits.trim().parse::<f64>().ok().filter(|amount| *amount >= 0.0).zip(power);
        let value = match (limit, amount) {
            (Limit::Time, _) => parse_duration(text)?.as_secs_f64(),
            (_, Some((amount, power))) => amount * 1024f64.powi(power as i32),
            (_, None) => {
                return Err(Error::invalid(format!("`{}` is not an amount such as 200 or 4G", Inert::line(text))));
            }
        };
        if value == 0.0 && limit == Limit::Time {
            return Err(Error::invalid("nothing can run in a time of 0").hint("give a longer time, or leave it out"));
        }
        *self.slot(limit) = Some(value.ceil() as u64);
        Ok(())
    }
}
