"""What can be learnt about a site and its sensor from unlabelled scans."""
