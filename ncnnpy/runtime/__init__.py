"""Between `Net` and a back end: choosing a device, making and caching plans, and running them."""
