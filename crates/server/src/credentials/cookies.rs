//! Picks named cookies for one site out of a `cookies.txt`, or out of the value of a `Cookie` header.

use errand_api::{Error, Inert, Result};

/// Gives each of `names` with its value. `now` is in seconds since 1970.
pub fn pick<'a>(text: &'a str, host: &str, names: &'a [String], now: i64) -> Result<Vec<(&'a str, &'a str)>> {
    if names.is_empty() {
        return Err(Error::invalid("it names no cookie").hint("list them in `names`"));
    }
    let in_jar = |line: &'a str| {
        let fields: Vec<_> = line.trim_prefix("#HttpOnly_").split('\t').collect();
        let [domain, subdomains, _path, _secure, expires, name, value] = fields[..] else { return None };
        let domain = domain.trim_prefix('.').to_ascii_lowercase();
        let is_for_host = host == domain || subdomains == "TRUE" && host.ends_with(&format!(".{domain}"));
        let has_expired = expires.parse().is_ok_and(|at: f64| at > 0.0 && at < now as f64);
        (is_for_host && !has_expired).then_some((name, value))
    };
    let cookies: Vec<_> = match text.contains(['\t', '\n']) {
        true => text.lines().filter_map(in_jar).collect(),
        false => text.trim_prefix("Cookie:").split(';').filter_map(|pair| pair.trim().split_once('=')).collect(),
    };
    let find = |wanted: &String| {
        cookies.iter().rfind(|(name, _)| name == wanted).copied().ok_or_else(|| {
            Error::denied(format!("there is no cookie `{}` for {host}, or it has expired", Inert::line(wanted)))
                .hint("sign in to the site, and export its cookies again")
        })
    };
    names.iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_only_the_named_cookies_of_the_site_are_taken() {
        let jar = "# Netscape HTTP Cookie File\r\n#HttpOnly_.a.test\tTRUE\t/\tTRUE\t0\tid\tmine\r\n\
                   b.test\tFALSE\t/\tTRUE\t0\tid\ttheirs\r\na.test\tFALSE\t/\tTRUE\t0\tid\tparent\r\n\
                   www.a.test\tFALSE\t/\tTRUE\t5\told\tx\r\npp.a.test\tTRUE\t/\tTRUE\t0\tid\tnear\r\n";
        let (id, old) = (["id".to_owned()], ["old".to_owned()]);
        assert_eq!(pick(jar, "app.a.test", &id, 10).unwrap(), [("id", "mine")]);
        assert!(pick(jar, "www.a.test", &old, 10).is_err() && pick(jar, "www.a.test", &old, 1).is_ok());
        assert_eq!(pick("other=1; id=a=b", "a.test", &id, 0).unwrap(), [("id", "a=b")]);
    }
}
