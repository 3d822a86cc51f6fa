//! Picks named cookies for one site out of a `cookies.txt`, or out of the value of a `Cookie` header.

use std::path::Path;

use errand_api::{Error, Inert, Result};

/// Gives each of `names` with its value. `path` is the site's, without its first `/`. `now` is in seconds since 1970.
pub fn pick<'a>(
    text: &'a str,
    host: &str,
    path: &str,
    names: &'a [String],
    now: i64,
) -> Result<Vec<(&'a str, &'a str)>> {
    if names.is_empty() {
        return Err(Error::invalid("it names no cookie").hint("list them in `names`"));
    }
    let fields = |line: &'a str| {
        <[_; 7]>::try_from(Vec::from_iter(line.trim_prefix("#HttpOnly_").split('\t').map(str::trim))).ok()
    };
    let for_site = |[domain, subdomains, beneath, _secure, expires, name, value]: [&'a str; 7]| {
        let domain = domain.trim_prefix('.').to_ascii_lowercase();
        let is_for_host =
            host == domain || subdomains.eq_ignore_ascii_case("true") && host.ends_with(&format!(".{domain}"));
        let has_expired = expires.parse().is_ok_and(|at: f64| at > 0.0 && at < now as f64);
        // Two programs on one host may each have a cookie of this name. The one nearest above the site is its own.
        let nearness = Path::new("/").join(path).starts_with(beneath).then_some(beneath.len());
        (is_for_host && !has_expired).then_some((nearness, (name, value)))
    };
    let mut in_jar = text.lines().filter_map(fields).peekable();
    let cookies: Vec<_> = if in_jar.peek().is_some() {
        let mut found = Vec::from_iter(in_jar.filter_map(for_site));
        found.sort_by_key(|(nearness, _)| *nearness);
        found.into_iter().map(|(_, cookie)| cookie).collect()
    } else if text.contains('=') && !text.contains('\n') && !text.starts_with(['[', '{']) {
        let header = text.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case("cookie"));
        header.map_or(text, |(_, value)| value).split(';').filter_map(|pair| pair.trim().split_once('=')).collect()
    } else {
        return Err(Error::invalid("its source has no line of seven fields between tabs, and is no `Cookie` header")
            .hint("export the cookies in the Netscape format, or give one line such as `a=1; b=2`"));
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
        assert_eq!(pick(jar, "app.a.test", "", &id, 10).unwrap(), [("id", "mine")]);
        assert!(pick(jar, "www.a.test", "", &old, 10).is_err() && pick(jar, "www.a.test", "", &old, 1).is_ok());
    }

    #[test]
    fn p5_of_two_cookies_with_one_name_the_sites_own_is_taken() {
        let jar = ["/shop", "/", "/sh", "/admin"].map(|path| format!("a.test\tFALSE\t{path}\tTRUE\t0\tid\t{path} \n"));
        let (jar, id) = (jar.concat(), ["id".to_owned()]);
        for (path, own) in [("", "/"), ("shop/api", "/shop"), ("shops", "/"), ("admin", "/admin")] {
            assert_eq!(pick(&jar, "a.test", path, &id, 0).unwrap(), [("id", own)]);
        }
    }

    #[test]
    fn a_header_is_read_as_browsers_copy_it_and_another_format_is_named() {
        let id = ["id".to_owned()];
        for header in ["other=1; id=a:=b", "Cookie: id=a:=b", "cookie:\tid=a:=b;"] {
            assert_eq!(pick(header, "a.test", "", &id, 0).unwrap(), [("id", "a:=b")]);
        }
        for other in [r#"[{"name":"id","value":"hush="}]"#, "# Cookies\na.test FALSE / TRUE 0 id hush", "hush"] {
            let error = pick(other, "a.test", "", &id, 0).unwrap_err();
            assert!(error.message.contains("seven fields") && !format!("{error:?}").contains("hush"));
        }
    }
}
