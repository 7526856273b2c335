blocks! {
    /// What the job's web page says about it.
    Ui, UiSpec {
        "Description" plain description: String,
        "Links" plain links: Vec<UiLink> as "link",
    }

    UiLink, UiLinkSpec {
        "Label" plain label: String,
        "Url" / "URL" plain url: String,
    }
}
