from idlecompact.adapters.driver.callbacks import log as log
