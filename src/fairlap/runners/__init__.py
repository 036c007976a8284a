"""Programs that run in processes of their own. The host starts them and never imports them."""
